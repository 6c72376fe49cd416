trivet_layer(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# A conda environment puts GNU libiconv's header before the C library's. With this, it declares the same functions.
target_compile_definitions(trivet_base PRIVATE LIBICONV_PLUG)
set_property(SOURCE own_folder.cpp PROPERTY COMPILE_DEFINITIONS TRIVET_BIN_TO_MODULES="${TRIVET_BIN_TO_MODULES}")
