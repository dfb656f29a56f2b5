"""The limit that keeps a stuck test from hanging the run."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run_pytest(folder, source):
    (folder / "test_stuck.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "-m", "pytest", "-p", "time_limit", "-o", "time_limit=4"]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )


def test_a_stuck_test_fails_its_child_dies_and_the_run_goes_on(tmp_path):
    source = """
        import subprocess
        children = []
        def test_stuck():
            children.append(subprocess.Popen(["sleep", "200"], stdout=subprocess.PIPE))
            children[0].stdout.readline()
        def test_next():
            assert children[0].wait() == -9
    """
    run = run_pytest(tmp_path, source)
    assert "1 failed, 1 passed" in run.stdout
    assert "still running after 4 s" in run.stdout and "line 6 in test_stuck" in run.stdout


def test_a_test_that_no_signal_reaches_ends_the_run(tmp_path):
    source = """
        import signal, time
        def test_stuck():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            time.sleep(200)
    """
    run = run_pytest(tmp_path, source)
    assert run.returncode == 1 and "line 5 in test_stuck" in run.stderr
