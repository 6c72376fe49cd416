# `cpack`: an archive, and a Debian package.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME trivet)
set(CPACK_PACKAGE_FILE_NAME trivet-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Trivet contributors")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, poppler-utils")
if(TRIVET_HAS_SYCL_RUNTIME)
  # What that runtime links, and the loader of Level Zero, which it opens. debian.cmake adds what Trivet links.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libhwloc15, ocl-icd-libopencl1 | libopencl1, zlib1g")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libze1")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libze-intel-gpu1, intel-opencl-icd")
endif()
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
A program, a server and C libraries for GGUF and Hugging Face models.
The modules for GPUs and for MPI load only where their drivers or runtimes are installed.")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)

include(CPack)
