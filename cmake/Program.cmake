# Installs the program with its manual, completions and licences.
# GNU coreutils has a ptx too, so each also goes by a second name that nothing else takes.

# ptx_install_documents(ROOT INSTALL_OPTION...) puts the manual and the completions under ROOT.
function(ptx_install_documents root)
  foreach(name ptx ptx-transfer)
    install(FILES packaging/ptx.1 DESTINATION "${root}/man/man1" RENAME ${name}.1 ${ARGN})
    install(FILES packaging/ptx.bash DESTINATION "${root}/bash-completion/completions" RENAME ${name} ${ARGN})
  endforeach()
  install(FILES packaging/ptx.zsh DESTINATION "${root}/zsh/site-functions" RENAME _ptx-transfer ${ARGN})
endfunction()

install(TARGETS ptx COMPONENT program)
install(PROGRAMS $<TARGET_FILE:ptx> TYPE BIN RENAME ptx-transfer${CMAKE_EXECUTABLE_SUFFIX} COMPONENT program)
install(FILES LICENSE TYPE DOC COMPONENT program)
ptx_install_documents("${CMAKE_INSTALL_DATAROOTDIR}" COMPONENT program)

set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
if(SKBUILD AND WIN32)
  foreach(name ptx.exe ptx-transfer.exe)
    install(PROGRAMS $<TARGET_FILE:ptx> DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME ${name} ${wheel})
  endforeach()
elseif(SKBUILD)
  # A wheel cannot hold a link, so a launcher stands in for the second copy.
  install(PROGRAMS $<TARGET_FILE:ptx> DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME ptx-transfer ${wheel})
  install(PROGRAMS packaging/launcher.sh DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME ptx ${wheel})
  ptx_install_documents("${SKBUILD_DATA_DIR}/share" ${wheel})
endif()

if(PTX_SELF_CONTAINED)
  target_sources(ptx PRIVATE packaging/self_contained.cpp)
  target_link_libraries(ptx PRIVATE OpenSSL::Crypto)
  if(APPLE)
    target_link_libraries(ptx PRIVATE iconv) # For the static libarchive.
    target_link_options(ptx PRIVATE LINKER:-S,-x)
  else()
    target_link_options(ptx PRIVATE -s)
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set_property(TARGET ptx_http APPEND PROPERTY COMPILE_DEFINITIONS PTX_FIND_HOST_CERTIFICATES)
  endif()

  if(NOT IS_DIRECTORY "${PTX_THIRD_PARTY_LICENSES}")
    message(FATAL_ERROR "Set PTX_THIRD_PARTY_LICENSES to a folder with the licences of what is linked in")
  endif()
  install(DIRECTORY "${PTX_THIRD_PARTY_LICENSES}/" DESTINATION "${CMAKE_INSTALL_DOCDIR}/third-party" COMPONENT program)
  if(SKBUILD)
    install(DIRECTORY "${PTX_THIRD_PARTY_LICENSES}/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/third-party"
            ${wheel})
  endif()
endif()
