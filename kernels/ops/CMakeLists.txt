file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tensord_ops STATIC ${sources})
target_link_libraries(tensord_ops PUBLIC tensord_core)
