# Writes `copyright`: our licence, then the notices of the packages whose code our binaries hold.
set(packages
  libcli11-dev libeigen3-dev libexpected-dev libfccp-dev libkainjow-mustache-dev libmlir-22-dev
  libprotobuf-dev libprotozero-dev libsqlite3-dev libsqlitecpp-dev libxxhash-dev libzstd-dev
  llvm-22-dev nlohmann-json3-dev onnx onnxruntime rapidjson-dev zlib1g-dev)

file(READ ${PROJECT_SOURCE_DIR}/LICENSE notices)
function(add_notice title file)
  file(READ ${file} text)
  set(notices "${notices}\n\n======== ${title} ========\n\n${text}" PARENT_SCOPE)
endfunction()

foreach(package IN LISTS packages)
  find_file(${package}_NOTICE share/doc/${package}/copyright
    PATHS ${CMAKE_PREFIX_PATH} /usr NO_DEFAULT_PATH NO_CACHE REQUIRED)
  add_notice(${package} ${${package}_NOTICE})
endforeach()
# Eigen's notice only refers to it.
add_notice(MPL-2.0 /usr/share/common-licenses/MPL-2.0)
file(WRITE ${PROJECT_BINARY_DIR}/copyright "${notices}")
