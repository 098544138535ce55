import signal
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys
from surepose.geometry.poses import Pose
from surepose.render.blender import Studio, bpy, np

def interrupt(*_):
    os.kill(os.getpid(), signal.SIGINT)

studio = Studio()
bpy.app.handlers.render_pre.append(interrupt)
studio.shoot(Pose.shift(np.zeros(3)), np.diag([50.0, 50, 1]), (8, 8))
print("went on")
"""


def test_ctrl_c_inside_blender_stops_the_program_and_prints_nothing():
    pytest.importorskip("bpy")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-signal.SIGINT, "")
