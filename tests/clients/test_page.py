"""The web page in a real browser. The steps are in programs/page.js."""

import shutil
import subprocess
from pathlib import Path

from node import Node


def test_the_page_works_in_chromium(node: Node) -> None:
    browser = shutil.which("chromium")
    assert browser, "install chromium"
    command = ["node", str(Path(__file__).parent / "programs/page.js"), browser, node.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as steps:
        assert steps.stdin
        assert steps.stdout
        for wish in steps.stdout:
            if wish == "stop\n":
                node.stop()
            else:
                node.run("user add", "ann", "read:app", stdin=b"secret\n")
                node.run("append", "app", stdin=b"after the restart\n")
                node.start()
            print("done", file=steps.stdin, flush=True)
    assert steps.returncode == 0
