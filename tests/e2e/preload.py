"""Stand-ins for functions of the C library."""

import subprocess


def preload(folder, source):
    """Compiles the C `source`, and returns the environment in which its functions win. For Linux."""
    library = folder / "preload.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-", "-ldl"], input=source, text=True, check=True)
    return {"LD_PRELOAD": library}
