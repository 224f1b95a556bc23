"""Times ResNet-50 and BERT through every interface, beside `rocm-graph bench`."""
