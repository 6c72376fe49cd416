trivet_layer(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# A conda environment puts GNU libiconv's header before the C library's. This undoes its renaming of the functions.
target_compile_definitions(trivet_base PRIVATE libiconv=iconv libiconv_open=iconv_open libiconv_close=iconv_close)
set_property(SOURCE os/own_folder.cpp PROPERTY COMPILE_DEFINITIONS TRIVET_BIN_TO_MODULES="${TRIVET_BIN_TO_MODULES}")
