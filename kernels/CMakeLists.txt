add_subdirectory(core)
add_subdirectory(cpu)
add_subdirectory(ops)
