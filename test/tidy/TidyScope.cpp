// A plugin for clang-tidy, which hides the declarations of system headers from its checks.
//
// Its matchers skip those already. But a check that asks for a node's parents, or that walks the
// tree itself, visits all of MLIR's headers for every file, and that was most of its time.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace {
using namespace clang;

struct NarrowScope : ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    const SourceManager &sources = context.getSourceManager();
    std::vector<Decl *> ours;
    for (Decl *declaration : context.getTranslationUnitDecl()->decls())
      if (SourceLocation at = declaration->getLocation();
          at.isValid() && !sources.isInSystemHeader(at))
        ours.push_back(declaration);
    context.setTraversalScope(ours);
  }
};

struct TidyScope : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<NarrowScope>();
  }
  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<TidyScope> kPlugin("tidy-scope", "Skips system headers");

} // namespace
