# The installed library: one archive of every layer behind the public header, found by CMake or pkg-config.
include(CMakePackageConfigHelpers)

# Appends to `layers` this layer and all that it uses.
function(ptx_collect_layers layer)
  list(APPEND layers ${layer})
  get_target_property(used ${layer} LINK_LIBRARIES)
  list(FILTER used INCLUDE REGEX "^ptx_")
  foreach(next IN LISTS used)
    if(NOT next IN_LIST layers AND NOT next STREQUAL "ptx_settings")
      ptx_collect_layers(${next})
    endif()
  endforeach()
  set(layers ${layers} PARENT_SCOPE)
endfunction()

set(layers "")
ptx_collect_layers(ptx_lib)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

add_library(ptx_library STATIC ${objects})
add_library(ptx::ptx ALIAS ptx_library)
set_target_properties(ptx_library PROPERTIES OUTPUT_NAME ptx EXPORT_NAME ptx LINKER_LANGUAGE CXX)
target_compile_features(ptx_library INTERFACE cxx_std_17)
target_include_directories(ptx_library INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(ptx_library PRIVATE $<BUILD_INTERFACE:ptx_lib> Threads::Threads
                                          $<INSTALL_INTERFACE:PkgConfig::ptx_requirements>)
# Whoever builds the program can then run `cmake --install`.
add_dependencies(ptx ptx_library)

# What a program must link besides libptx.a, by pkg-config's names.
set(requirements "libarchive libcrypto libcurl libisal libzstd pugixml zlib")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ptx")
# The pkg-config file finds the rest from its own place, so that the prefix can be chosen late or moved.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/ptx.pc.in ptx.pc @ONLY)
configure_file(cmake/ptxConfig.cmake.in ptxConfig.cmake @ONLY)
write_basic_package_version_file(ptxConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS ptx_library EXPORT ptxTargets COMPONENT library INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ptx TYPE INCLUDE COMPONENT library)
install(EXPORT ptxTargets NAMESPACE ptx:: DESTINATION "${package_dir}" COMPONENT library)
install(FILES "${PROJECT_BINARY_DIR}/ptxConfig.cmake" "${PROJECT_BINARY_DIR}/ptxConfigVersion.cmake"
        DESTINATION "${package_dir}" COMPONENT library)
install(FILES "${PROJECT_BINARY_DIR}/ptx.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT library)
