#include "Inputs.h"

#include "rx/Support/Result.h"
#include "sizes/ParseFormula.h"

#include "llvm/ADT/SetVector.h"

#include <set>

namespace rx::import {
namespace {

class Binder {
public:
  Binder(MLIRContext *context, const ImportOptions &options, Formulas &formulas)
      : context(context), options(options), formulas(formulas) {}

  /// Declares the tensors of `input` one by one, and tells `whole` what they make up.
  std::vector<onnx::ValueInfoProto> split(const onnx::ValueInfoProto &input, GraphInput &whole) {
    onnx::TypeProto type = withoutOptional(input.type());
    onnx::ValueInfoProto tensor = input;
    *tensor.mutable_type() = type.has_sequence_type() ? type.sequence_type().elem_type() : type;
    whole = {input.name(), tensor.type().tensor_type().elem_type(), type.has_sequence_type()};
    if (input.type().has_optional_type()) {
      seen[presenceName(input.name())] = 1;
      if (countNamed(presenceName(input.name())) == 0) {
        whole.isSequence = false;
        return {};
      }
    }
    if (!whole.isSequence)
      return {tensor};
    int64_t length = countNamed(lengthName(input.name()));
    require(length >= 0 && length <= kMaxSequenceInputLength,
            "input '{0}' is past the limit of {1} elements", input.name(), kMaxSequenceInputLength);
    std::vector<onnx::ValueInfoProto> elements(length, tensor);
    for (auto [index, element] : llvm::enumerate(elements)) {
      element.set_name(elementName(input.name(), index));
      // Exporters name a size that differs from element to element.
      if (given(element.name()) && element.type().tensor_type().has_shape())
        for (auto &size :
             *element.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
          if (!options.dimensions.contains(size.dim_param()))
            size.clear_dim_param();
    }
    return elements;
  }

  /// Learns the sizes that a value given for `input` implies.
  void observe(const onnx::ValueInfoProto &input) {
    const HostTensor *value = given(input.name());
    for (auto [axis, dimension] : llvm::enumerate(input.type().tensor_type().shape().dim())) {
      if (isFixed(dimension))
        continue;
      names.insert(nameOf(input, axis));
      if (value && axis < value->type.shape.size())
        seen.try_emplace(nameOf(input, axis), value->type.shape[axis]);
    }
  }

  /// Gives every open dimension its size.
  void settle() {
    for (const std::string &name : names) {
      auto option = options.dimensions.find(name);
      if (option == options.dimensions.end()) {
        if (seen.contains(name))
          sizes[name] = seen.at(name);
      } else if (const SizeRange &range = option->second; range.formula.empty()) {
        require(range.isFixed() || range.max <= kMaxElements, "--dim {0} is past the limit of {1}",
                name, kMaxElements);
        sizes[name] =
            range.isFixed()
                ? range.max
                : formulas.dimension(DimensionAttr::get(context, name, range.min, range.max));
      }
    }
    // The others follow from those that an axis gives plainly.
    auto lookup = [plain = sizes](StringRef name) {
      return plain.contains(name) ? std::optional(plain.at(name)) : std::nullopt;
    };
    for (const std::string &name : names) {
      auto option = options.dimensions.find(name);
      if (option == options.dimensions.end()) {
        std::optional<Formula> size = parseFormula(name, formulas, lookup);
        if (size && (!size->constant() || !sizes.contains(name)))
          sizes[name] = *size;
      } else if (StringRef text = option->second.formula; !text.empty()) {
        std::optional<Formula> size = parseFormula(text, formulas, lookup);
        require(size.has_value(),
                "--dim {0}={1} must give a size, a range, or a formula of dimensions that have one",
                name, text);
        sizes[name] = *size;
      }
    }
    requireAllBound();
  }

  void requireAllBound() const {
    std::set<StringRef> unknown(options.dimensions.keys().begin(), options.dimensions.keys().end());
    SmallVector<std::string> unbound, flags;
    auto anyOther = [&](StringRef name) {
      return names.contains(name.str()) ? std::optional<Formula>(1) : std::nullopt;
    };
    for (const std::string &name : names) {
      unknown.erase(name);
      bool isFormula = name.find_first_of("+-*/(") != std::string::npos &&
                       parseFormula(name, formulas, anyOther);
      if (!sizes.contains(name) && !isFormula) {
        unbound.push_back("'" + name + "'");
        flags.push_back("--dim " + name + "=N");
      }
    }
    require(unknown.empty(), "--dim names {0}, but the inputs' open dimensions are: {1}",
            llvm::join(unknown, ", "), names.empty() ? "none" : llvm::join(names, ", "));
    require(unbound.empty(), "unbound dimensions: {0}; give their sizes with {1}",
            llvm::join(unbound, ", "), llvm::join(flags, " "));
  }

  Input bind(const onnx::ValueInfoProto &declared, const onnx::TensorProto *initializer) const {
    require(initializer || declared.type().has_tensor_type(),
            "only tensors, sequences of them and optionals are supported");
    const onnx::TypeProto::Tensor &tensor = declared.type().tensor_type();
    const HostTensor *value = given(declared.name());
    Shape shape;
    SmallVector<Formula> axes;
    if (initializer)
      shape.assign(initializer->dims().begin(), initializer->dims().end());
    else if (tensor.has_shape())
      for (auto [axis, dimension] : llvm::enumerate(tensor.shape().dim()))
        shape.push_back(
            formulas
                .rangeOf(axes.emplace_back(isFixed(dimension) ? dimension.dim_value()
                                                              : sizeNamed(nameOf(declared, axis))))
                .max);
    else if (value)
      shape.assign(ArrayRef(value->type.shape));
    else
      refuse("its rank is unknown; export the model with input shapes");
    requireShape(shape);

    DataType type = initializer ? initializer->data_type() : tensor.elem_type();
    Input input{declared.name(), type, RankedTensorType::get(shape, storedTypeOf(context, type)),
                options.constants.contains(declared.name()) ? value : nullptr, initializer};
    if (llvm::any_of(axes, [&](const Formula &size) { return !size.constant(); })) {
      require(!input.fixed, "--const fixes it, so its sizes cannot range");
      require(!hostTypeOf(type).element.isPacked(), "it is packed, so its sizes cannot range");
      input.sizes = axes;
    } else if (value) {
      requireFits(*value, input);
    }
    return input;
  }

private:
  const Formula &sizeNamed(StringRef name) const {
    require(sizes.contains(name), "cannot work out '{0}'; give its size with --dim", name);
    return sizes.at(name);
  }

  /// A dimension that says how many tensors an input has.
  int64_t countNamed(const std::string &name) {
    names.insert(name);
    SizeRange range =
        options.dimensions.contains(name) ? options.dimensions.at(name) : seen.lookup(name);
    require(range.isFixed() && range.formula.empty(), "--dim {0} must be one number", name);
    return range.max;
  }

  static bool isFixed(const onnx::TensorShapeProto::Dimension &dimension) {
    return dimension.has_dim_value() && dimension.dim_value() >= 0;
  }

  static std::string nameOf(const onnx::ValueInfoProto &input, size_t axis) {
    const std::string &name =
        input.type().tensor_type().shape().dim(static_cast<int>(axis)).dim_param();
    return name.empty() ? llvm::formatv("{0}:{1}", input.name(), axis).str() : name;
  }

  static void requireFits(const HostTensor &value, const Input &input) {
    HostType type = hostTypeOf(input.dataType, input.type.getShape());
    require(value.type == type, "the value given is {0}; give one that is {1}", toText(value.type),
            toText(type));
    require(std::ssize(value.data.view) == type.bytes(),
            "the value given has {0} bytes, which do not fit its shape", value.data.view.size());
  }

  const HostTensor *given(const std::string &name) const {
    for (const auto *values : {&options.constants, &options.samples})
      if (auto found = values->find(name); found != values->end())
        return &found->second;
    return nullptr;
  }

  MLIRContext *context;
  const ImportOptions &options;
  Formulas &formulas;
  /// The sizes that apply unless an option says otherwise.
  llvm::StringMap<int64_t> seen;
  llvm::StringMap<Formula> sizes;
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> names;
};

} // namespace

onnx::TypeProto withoutOptional(const onnx::TypeProto &type) {
  return type.has_optional_type() ? type.optional_type().elem_type() : type;
}

llvm::StringMap<const onnx::TensorProto *> initializersOf(const onnx::GraphProto &graph) {
  llvm::StringMap<const onnx::TensorProto *> initializers;
  for (const onnx::TensorProto &initializer : graph.initializer())
    require(initializers.try_emplace(initializer.name(), &initializer).second,
            "initializer '{0}' is defined twice", initializer.name());
  return initializers;
}

std::vector<GraphInput> bindInputs(MLIRContext *context, const onnx::ModelProto &model,
                                   const ImportOptions &options, Formulas &formulas) {
  llvm::StringMap<const onnx::TensorProto *> initializers = initializersOf(model.graph());
  Binder binder(context, options, formulas);
  std::vector<GraphInput> inputs;
  std::vector<std::vector<onnx::ValueInfoProto>> declarations;
  for (const onnx::ValueInfoProto &input : model.graph().input()) {
    if (!initializers.contains(input.name())) {
      declarations.push_back(binder.split(input, inputs.emplace_back()));
      for (const onnx::ValueInfoProto &tensor : declarations.back())
        binder.observe(tensor);
    } else if (model.ir_version() >= 4) {
      // Before that, every initializer had to be listed as an input.
      inputs.push_back({input.name(), initializers.at(input.name())->data_type()});
      declarations.push_back({input});
    }
  }
  binder.settle();

  auto fixed = llvm::make_first_range(options.constants);
  std::set<StringRef> unknown(fixed.begin(), fixed.end());
  llvm::SetVector<StringRef> names;
  for (auto [input, tensors] : llvm::zip_equal(inputs, declarations))
    for (const onnx::ValueInfoProto &tensor : tensors) {
      input.tensors.push_back(concerning("input '" + tensor.name() + "'", [&] {
        require(names.insert(tensor.name()), "'{0}' is defined twice", tensor.name());
        return binder.bind(tensor, initializers.lookup(input.name));
      }));
      unknown.erase(tensor.name());
    }
  require(unknown.empty(), "--const names {0}, but the inputs are: {1}", llvm::join(unknown, ", "),
          llvm::join(names, ", "));
  return inputs;
}

} // namespace rx::import
