#include "Configs.h"

#include <set>

namespace rx {

void setConfig(Operation *op, const Config &config) {
  Builder builder(op);
  NamedAttrList values;
  for (const auto &[name, value] : config)
    values.append(name, builder.getI64IntegerAttr(value));
  op->setAttr(kConfigAttr, values.getDictionary(op->getContext()));
}

FailureOr<Config> configOf(Operation *op) {
  Config config;
  if (!op->hasAttr(kConfigAttr))
    return config;
  auto values = op->getAttrOfType<DictionaryAttr>(kConfigAttr);
  if (!values)
    return emitError(op->getLoc()) << kConfigAttr << " must be a dictionary of integers";
  for (NamedAttribute entry : values) {
    auto value = dyn_cast<IntegerAttr>(entry.getValue());
    if (!value || !value.getType().isSignlessInteger(64))
      return emitError(op->getLoc())
             << "config parameter '" << entry.getName().strref() << "' must be a 64-bit integer";
    config[entry.getName().str()] = value.getInt();
  }
  return config;
}

FailureOr<size_t> findPoint(Operation *op, ArrayRef<Candidate> space) {
  FailureOr<Config> config = configOf(op);
  if (failed(config))
    return failure();
  if (const auto *same = llvm::find_if(space, [&](auto &point) { return point.config == *config; });
      same != space.end())
    return same - space.begin();

  // A value that no point has is to blame before one that only conflicts with others.
  auto matching = llvm::to_vector(llvm::seq(space.size()));
  for (bool narrows : {false, true})
    for (const auto &[name, value] : *config) {
      std::set<int64_t> values;
      SmallVector<size_t> left;
      for (size_t index : matching)
        if (auto own = space[index].config.find(name); own != space[index].config.end()) {
          values.insert(own->second);
          if (own->second == value)
            left.push_back(index);
        }
      if (left.empty()) {
        InFlightDiagnostic error = emitError(op->getLoc()) << "config parameter '" << name << "' ";
        if (values.empty())
          error << "does not apply here";
        else
          error << "is " << value << ", but must be one of "
                << ArrayRef<int64_t>(llvm::to_vector(values));
        return error << (narrows ? ", given the other parameters" : "");
      }
      if (narrows)
        matching = left;
    }
  return matching.front();
}

} // namespace rx
