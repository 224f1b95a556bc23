set(LLVM_TARGET_DEFINITIONS IR/Ops.td)
set(includes EXTRA_INCLUDES ${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/IR)
mlir_tablegen(IR/Dialect.h.inc -gen-dialect-decls -dialect=rx ${includes})
mlir_tablegen(IR/Dialect.cpp.inc -gen-dialect-defs -dialect=rx ${includes})
mlir_tablegen(IR/Enums.h.inc -gen-enum-decls ${includes})
mlir_tablegen(IR/Enums.cpp.inc -gen-enum-defs ${includes})
mlir_tablegen(IR/Attrs.h.inc -gen-attrdef-decls -attrdefs-dialect=rx ${includes})
mlir_tablegen(IR/Attrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=rx ${includes})
mlir_tablegen(IR/Ops.h.inc -gen-op-decls ${includes})
mlir_tablegen(IR/Ops.cpp.inc -gen-op-defs ${includes})
set(LLVM_TARGET_DEFINITIONS IR/Anchor.td)
mlir_tablegen(IR/Interfaces.h.inc -gen-op-interface-decls ${includes})
mlir_tablegen(IR/Interfaces.cpp.inc -gen-op-interface-defs ${includes})
foreach(op IN ITEMS
    Append
    Attention
    Control
    Indexed
    Overlay
    Recurrence
    Scan
  )
  set(LLVM_TARGET_DEFINITIONS IR/${op}.td)
  mlir_tablegen(IR/${op}.h.inc -gen-op-decls ${includes})
  mlir_tablegen(IR/${op}.cpp.inc -gen-op-defs ${includes})
endforeach()
set(LLVM_TARGET_DEFINITIONS Passes/Passes.td)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Passes)
mlir_tablegen(Passes/Passes.h.inc -gen-pass-decls -name Rx ${includes})
set(LLVM_TARGET_DEFINITIONS Passes/Algebra.td)
mlir_tablegen(Passes/Algebra.h.inc -gen-pass-decls -name Law ${includes})
add_public_tablegen_target(RxIncGen)
