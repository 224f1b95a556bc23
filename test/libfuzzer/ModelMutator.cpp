// Changes a model field by field, or in ways that keep it plausible enough to reach the operators.
#include "Harness.h"
#include "rx/Import/SupportedOperators.h"

#include "onnx/defs/schema.h"

#include <cmath>
#include <cstring>
#include <random>

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using onnx::AttributeProto;
using onnx::TensorProto;

constexpr int64_t kEdgeIntegers[] = {33,
                                     65,
                                     257,
                                     1025,
                                     (1 << 24) + 1,
                                     INT32_MAX,
                                     INT32_MIN,
                                     int64_t{1} << 31,
                                     int64_t{1} << 36,
                                     int64_t{1} << 40,
                                     -(int64_t{1} << 40),
                                     int64_t{1} << 62,
                                     INT64_MAX,
                                     INT64_MIN};
constexpr float kEdgeFloats[] = {0, -0.0F, 0.5,  1,     -1,       1.5,       2,
                                 3, 1e-30, 1e10, -1e30, INFINITY, -INFINITY, NAN};

/// Bytes an element, or 0 for the types whose tensors are not kept consistent here.
size_t widthOf(int type) {
  constexpr size_t kWidths[] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2, 1, 1, 1, 1};
  return type >= 0 && type < std::ssize(kWidths) ? kWidths[type] : 0;
}

class Mutator {
public:
  Mutator(onnx::ModelProto &model, unsigned seed) : model(model), random(seed) { collect(model); }

  void mutate() {
    constexpr void (Mutator::*kMutations[])() = {
        &Mutator::changeField,   &Mutator::changeField,     &Mutator::changeField,
        &Mutator::changeElement, &Mutator::changeElement,   &Mutator::changeExtents,
        &Mutator::changeExtents, &Mutator::changeTypes,     &Mutator::changeOperator,
        &Mutator::changeOperand, &Mutator::changeAttribute, &Mutator::changeAttribute,
        &Mutator::addNode,       &Mutator::addNode,         &Mutator::makeRanged,
        &Mutator::addOption,     &Mutator::swapConstant,    &Mutator::wrapInControl};
    (this->*pick(kMutations))();
  }

private:
  int below(size_t count) { return static_cast<int>(random() % count); }
  template <class Range>
  std::ranges::range_value_t<Range> pick(const Range &from) {
    return *std::next(std::begin(from), below(std::size(from)));
  }
  int64_t integer() {
    return below(5) == 0 ? pick(kEdgeIntegers) : below(3) ? below(5) : below(13) - 4;
  }
  int dataType() { return below(2) ? TensorProto::FLOAT : below(TensorProto::DataType_ARRAYSIZE); }
  int smallRank() { return below(below(4) ? 2 : 5); }
  std::string newName() { return "v" + std::to_string(below(10000)); }
  std::string knownName() { return names.empty() || below(16) == 0 ? "" : pick(names); }
  std::string sizeRange() {
    return std::to_string(below(3)) + ".." + std::to_string(below(6) ? 2 + below(8) : integer());
  }

  static std::vector<const FieldDescriptor *> fieldsOf(const Message &message) {
    std::vector<const FieldDescriptor *> fields;
    message.GetReflection()->ListFields(message, &fields);
    return fields;
  }

  void collect(Message &message) {
    messages.push_back(&message);
    if (auto *node = dynamic_cast<onnx::NodeProto *>(&message))
      for (const auto *ports : {&node->input(), &node->output()})
        names.insert(names.end(), ports->begin(), ports->end());
    const auto &reflection = *message.GetReflection();
    for (const FieldDescriptor *field : fieldsOf(message)) {
      if (!field->message_type())
        continue;
      if (!field->is_repeated())
        collect(*reflection.MutableMessage(&message, field));
      for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
        collect(*reflection.MutableRepeatedMessage(&message, field, i));
    }
  }

  template <class T>
  std::vector<T *> all() {
    std::vector<T *> found;
    for (Message *message : messages)
      if (auto *typed = dynamic_cast<T *>(message))
        found.push_back(typed);
    return found;
  }

  /// One that is no part of the model if there is none.
  template <class T>
  T &any() {
    static T spare;
    spare.Clear();
    std::vector<T *> found = all<T>();
    return found.empty() ? spare : *pick(found);
  }

  std::string changed(std::string text) {
    size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()), size, text.size()));
    return text;
  }

  /// Sets a field, or appends to it.
  void write(Message &message, const FieldDescriptor *field) {
    using Reflection = google::protobuf::Reflection;
    const Reflection &reflection = *message.GetReflection();
    auto put = [&](auto add, auto set, auto value) {
      (reflection.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return put(&Reflection::AddInt32, &Reflection::SetInt32, below(2) ? dataType() : integer());
    case FieldDescriptor::CPPTYPE_INT64:
      return put(&Reflection::AddInt64, &Reflection::SetInt64,
                 field->name() == "version" ? below(30) : integer());
    case FieldDescriptor::CPPTYPE_FLOAT:
      return put(&Reflection::AddFloat, &Reflection::SetFloat, pick(kEdgeFloats));
    case FieldDescriptor::CPPTYPE_ENUM:
      return put(&Reflection::AddEnumValue, &Reflection::SetEnumValue, below(12));
    case FieldDescriptor::CPPTYPE_STRING:
      return put(&Reflection::AddString, &Reflection::SetString,
                 field->is_repeated() || below(4) == 0
                     ? knownName()
                     : changed(reflection.GetString(message, field)));
    case FieldDescriptor::CPPTYPE_MESSAGE: {
      const Message *like = pick(messages);
      for (int tries = 0; tries < 64 && like->GetDescriptor() != field->message_type(); ++tries)
        like = pick(messages);
      std::string copy =
          like->GetDescriptor() == field->message_type() ? like->SerializeAsString() : "";
      (field->is_repeated() ? reflection.AddMessage(&message, field)
                            : reflection.MutableMessage(&message, field))
          ->ParseFromString(copy);
      return;
    }
    default:
      return;
    }
  }

  void changeField() {
    Message &message = *pick(messages);
    const auto &reflection = *message.GetReflection();
    std::vector<const FieldDescriptor *> fields = fieldsOf(message);
    const FieldDescriptor *field =
        fields.empty() || below(8) == 0
            ? message.GetDescriptor()->field(below(message.GetDescriptor()->field_count()))
            : pick(fields);
    if (below(16) == 0)
      return reflection.ClearField(&message, field);
    bool adds = !field->is_repeated() || below(4) != 0;
    if (adds)
      write(message, field);
    if (int size = field->is_repeated() ? reflection.FieldSize(message, field) : 0; size > 0) {
      reflection.SwapElements(&message, field, below(size), size - 1);
      if (!adds || below(2))
        reflection.RemoveLast(&message, field);
    }
  }

  void setElement(TensorProto &tensor, size_t index) {
    size_t width = widthOf(tensor.data_type());
    char *element = tensor.mutable_raw_data()->data() + index * width;
    int64_t whole = integer();
    float real = pick(kEdgeFloats);
    if (tensor.data_type() == TensorProto::FLOAT)
      std::memcpy(element, &real, width);
    else
      std::memcpy(element, &whole, width);
  }

  /// Gives it as many elements as its shape says, if those are few.
  void fill(TensorProto &tensor) {
    double count = 1;
    for (int64_t extent : tensor.dims())
      count *= static_cast<double>(extent);
    size_t width = widthOf(tensor.data_type());
    if (width == 0 || !(count >= 0 && count <= 512))
      return;
    size_t kept = tensor.raw_data().size() / width;
    tensor.mutable_raw_data()->resize(static_cast<size_t>(count) * width);
    for (size_t index = kept; index < static_cast<size_t>(count); ++index)
      setElement(tensor, index);
  }

  void changeElement() {
    auto &tensor = any<TensorProto>();
    if (tensor.dims_size() > 0 && below(4) == 0)
      tensor.set_dims(below(tensor.dims_size()), below(9));
    fill(tensor);
    if (size_t width = widthOf(tensor.data_type()); width > 0 && tensor.raw_data().size() >= width)
      setElement(tensor, below(tensor.raw_data().size() / width));
  }

  /// Changes one extent wherever it occurs.
  void changeExtents() {
    using Dimension = onnx::TensorShapeProto::Dimension;
    int64_t from = any<Dimension>().dim_value(), to = below(2) ? integer() : pick(kEdgeIntegers);
    for (Dimension *dimension : all<Dimension>())
      if (dimension->has_dim_value() && dimension->dim_value() == from)
        dimension->set_dim_value(to);
    for (TensorProto *tensor : all<TensorProto>())
      if (to >= 0 && to < 16 && tensor->data_type() != TensorProto::INT64) {
        std::ranges::replace(*tensor->mutable_dims(), from, to);
        fill(*tensor);
      }
  }

  /// Changes one element type wherever it occurs.
  void changeTypes() {
    int from = any<onnx::TypeProto::Tensor>().elem_type(), to = dataType();
    for (auto *type : all<onnx::TypeProto::Tensor>())
      if (type->elem_type() == from)
        type->set_elem_type(to);
    for (TensorProto *tensor : all<TensorProto>())
      if (tensor->data_type() == from) {
        tensor->set_data_type(to);
        fill(*tensor);
      }
  }

  const onnx::OpSchema *schemaOf(const onnx::NodeProto &node) {
    int opset =
        model.opset_import().empty() ? 1 : static_cast<int>(model.opset_import(0).version());
    return onnx::OpSchemaRegistry::Schema(node.op_type(), opset, node.domain());
  }

  void setOperator(onnx::NodeProto &node) {
    static const std::map<std::string, int> operators = rx::supportedOperators();
    std::string name = pick(operators).first;
    size_t dot = name.rfind('.');
    node.set_domain(dot == std::string::npos ? "" : name.substr(0, dot));
    node.set_op_type(name.substr(dot + 1));
    node.clear_attribute();
    if (const onnx::OpSchema *schema = schemaOf(node))
      for (const auto &[_, attribute] : schema->attributes())
        if (attribute.required || below(6) == 0)
          setAttribute(node, attribute);
  }

  void changeOperator() { setOperator(any<onnx::NodeProto>()); }

  /// An attribute's description mentions the words that it takes.
  std::string wordIn(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, ' ');
    std::istringstream stream(text);
    std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    return words.empty() ? "" : pick(words);
  }

  void setAttribute(onnx::NodeProto &node, const onnx::OpSchema::Attribute &declared) {
    auto &attributes = *node.mutable_attribute();
    auto found = std::ranges::find(attributes, declared.name, &AttributeProto::name);
    AttributeProto &attribute = found == attributes.end() ? *attributes.Add() : *found;
    attribute.Clear();
    attribute.set_name(declared.name);
    attribute.set_type(declared.type);
    if (declared.type == AttributeProto::INT)
      attribute.set_i(declared.name == "to" || declared.name.ends_with("type") ? dataType()
                                                                               : integer());
    else if (declared.type == AttributeProto::FLOAT)
      attribute.set_f(pick(kEdgeFloats));
    else if (declared.type == AttributeProto::STRING)
      attribute.set_s(wordIn(declared.description));
    else if (declared.type == AttributeProto::TENSOR)
      *attribute.mutable_t() = newTensor(dataType(), smallRank());
    for (int left = below(5); left > 0; --left)
      if (declared.type == AttributeProto::INTS)
        attribute.add_ints(integer());
      else if (declared.type == AttributeProto::FLOATS)
        attribute.add_floats(pick(kEdgeFloats));
  }

  void changeAttribute() {
    auto &node = any<onnx::NodeProto>();
    if (const onnx::OpSchema *schema = schemaOf(node); schema && !schema->attributes().empty())
      setAttribute(node, pick(schema->attributes()).second);
    else if (node.attribute_size() > 0)
      node.mutable_attribute(below(node.attribute_size()))->set_i(integer());
  }

  TensorProto newTensor(int type, int rank) {
    TensorProto tensor;
    tensor.set_name(newName());
    tensor.set_data_type(type);
    while (tensor.dims_size() < rank)
      tensor.add_dims(below(5));
    fill(tensor);
    return tensor;
  }

  /// Makes `tensor` an input of the model, of its name and type.
  void declareInput(const TensorProto &tensor) {
    onnx::ValueInfoProto &input = *model.mutable_graph()->add_input();
    input.set_name(tensor.name());
    onnx::TypeProto::Tensor &type = *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(tensor.data_type());
    onnx::TensorShapeProto &shape = *type.mutable_shape();
    for (int64_t extent : tensor.dims())
      shape.add_dim()->set_dim_value(extent);
  }

  /// The name of a new input or constant.
  std::string newValue(int type, int rank) {
    TensorProto tensor = newTensor(type, rank);
    if (below(3) == 0)
      declareInput(tensor);
    else
      *model.mutable_graph()->add_initializer() = tensor;
    return tensor.name();
  }

  /// The name of a value, which may be new, for input `index` of `node`.
  std::string operandFor(const onnx::NodeProto &node, size_t index) {
    if (index == 0 ? below(8) != 0 : below(3) == 0)
      return knownName();
    int type = dataType();
    if (const onnx::OpSchema *schema = schemaOf(node); schema && index < schema->inputs().size()) {
      const auto &allowed = schema->inputs()[index].GetTypes();
      if (!allowed.contains(onnx::Utils::DataTypeUtils::ToType("tensor(float)")) || below(4) == 0)
        type = onnx::Utils::DataTypeUtils::ToTypeProto(pick(allowed)).tensor_type().elem_type();
      else
        type = TensorProto::FLOAT;
    }
    return newValue(type, smallRank());
  }

  void changeOperand() {
    auto &node = any<onnx::NodeProto>();
    int index = below(node.input_size() + 1);
    std::string name = operandFor(node, index);
    *(index < node.input_size() ? node.mutable_input(index) : node.add_input()) = name;
  }

  void addNode() {
    onnx::GraphProto &graph = below(2) ? *model.mutable_graph() : any<onnx::GraphProto>();
    onnx::NodeProto &node = *graph.add_node();
    setOperator(node);
    const onnx::OpSchema *schema = schemaOf(node);
    int inputs =
        schema ? std::min(schema->max_input(), schema->min_input() + below(3)) : 1 + below(6);
    for (int index = 0; index < inputs; ++index)
      node.add_input(operandFor(node, index));
    for (int left = schema ? std::min(schema->max_output(), schema->min_output() + below(3)) : 1;
         left > 0; --left)
      node.add_output(newName());
    if (node.output_size() > 0 && graph.output_size() > 0) {
      onnx::ValueInfoProto &output = *graph.mutable_output(below(graph.output_size()));
      output.Clear();
      output.set_name(node.output(0));
    }
  }

  void setOption(const std::string &key, const std::string &value) {
    onnx::StringStringEntryProto &entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }

  /// Gives a range to one extent, in most places where it occurs.
  void makeRanged() {
    using Dimension = onnx::TensorShapeProto::Dimension;
    auto &chosen = any<Dimension>();
    int64_t extent = chosen.dim_value();
    std::string name = chosen.has_dim_param() ? chosen.dim_param() : newName();
    for (Dimension *dimension : all<Dimension>())
      if (dimension == &chosen ||
          (dimension->has_dim_value() && dimension->dim_value() == extent && below(8)))
        dimension->set_dim_param(name);
    setOption(name, sizeRange());
  }

  void addOption() {
    if (below(3) == 0)
      setOption("--cache-in-place", "");
    else
      setOption("--bound " + knownName(), sizeRange());
  }

  /// Turns a constant into an input, or an input into a constant.
  void swapConstant() {
    onnx::GraphProto &graph = *model.mutable_graph();
    if (graph.initializer_size() > 0 && below(2)) {
      int index = below(graph.initializer_size());
      declareInput(graph.initializer(index));
      if (below(4))
        graph.mutable_initializer()->DeleteSubrange(index, 1);
    } else if (graph.input_size() > 0) {
      int index = below(graph.input_size());
      const onnx::TypeProto::Tensor &type = graph.input(index).type().tensor_type();
      TensorProto &tensor = *graph.add_initializer();
      tensor.set_name(graph.input(index).name());
      tensor.set_data_type(type.elem_type());
      for (const auto &dimension : type.shape().dim())
        tensor.add_dims(dimension.dim_value());
      fill(tensor);
      graph.mutable_input()->DeleteSubrange(index, 1);
    }
  }

  /// Moves a node into both branches of an `If`, or into a `Loop` that carries its first operand.
  void wrapInControl() {
    auto &node = any<onnx::NodeProto>();
    if (node.input().empty() || node.output().empty())
      return;
    onnx::GraphProto body;
    body.add_node()->Swap(&node);
    const onnx::NodeProto &inner = body.node(0);
    bool isLoop = below(2);
    node.set_op_type(isLoop ? "Loop" : "If");
    node.add_output(inner.output(0));
    if (isLoop)
      node.add_input(newValue(TensorProto::INT64, 0));
    node.add_input(newValue(TensorProto::BOOL, 0));
    if (isLoop) {
      node.add_input(inner.input(0));
      for (const std::string &name : {newName(), std::string("goes"), inner.input(0)})
        body.add_input()->set_name(name);
      body.add_output()->set_name("goes");
    }
    body.add_output()->set_name(inner.output(0));
    for (const char *name :
         isLoop ? std::vector{"body"} : std::vector{"then_branch", "else_branch"}) {
      AttributeProto &attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(AttributeProto::GRAPH);
      *attribute.mutable_g() = body;
    }
  }

  onnx::ModelProto &model;
  std::mt19937 random;
  std::vector<Message *> messages;
  /// Of the values that nodes read or write.
  std::vector<std::string> names;
};

} // namespace

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t mostSize, unsigned seed) {
  // It would complain of every name that is not UTF-8.
  google::protobuf::SetLogHandler(nullptr);
  std::mt19937 random(seed);
  onnx::ModelProto model;
  if (random() % 32 == 0 || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, mostSize);
  do
    Mutator(model, random()).mutate();
  while (random() % 3 == 0);
  return model.SerializeToArray(data, static_cast<int>(mostSize)) ? model.GetCachedSize() : size;
}
