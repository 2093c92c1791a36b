import subprocess
import sys


def test_a_process_of_ours_loads_the_networks_libraries_and_ends_in_silence():
    code = "from gtb_platform.garbage import collect_seldom; collect_seldom(); import torch_geometric"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
