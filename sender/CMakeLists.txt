add_subdirectory(source)
add_subdirectory(piping)
add_subdirectory(plain)
add_subdirectory(store)
