"""Ways to make the program's writes fail."""

import resource
import signal


def limit_file_size(size):
    """For `preexec_fn`. A write past this size then fails midway, as on a full disk."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit
