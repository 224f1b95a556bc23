add_library(RxAlgebra
  ApplyRanges.cpp
  DelayMonotone.cpp
  DropUnitReductions.cpp
  DropUnread.cpp
  FoldIntoWeights.cpp
  GatherAffine.cpp
  Graph.cpp
  MergeSiblings.cpp
  MergeWindows.cpp
  MoveSums.cpp
  Pipeline.cpp
  Product.cpp
  Ranges.cpp
  Read.cpp
  Reassociate.cpp)
target_link_libraries(RxAlgebra PUBLIC RxViews)
rx_use_mlir(RxAlgebra)
