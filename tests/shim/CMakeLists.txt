add_library(disk_shim MODULE calls.cpp disk.cpp)
target_link_libraries(disk_shim PRIVATE ptx_settings ${CMAKE_DL_LIBS})
# Fortified headers define some of the functions that the shim replaces.
target_compile_options(disk_shim PRIVATE -U_FORTIFY_SOURCE)

foreach(kind fat fuse owner)
  add_library(${kind}_shim MODULE ${kind}.cpp)
  target_link_libraries(${kind}_shim PRIVATE ptx_settings ${CMAKE_DL_LIBS})
endforeach()
