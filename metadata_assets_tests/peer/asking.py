"""DataHub's own code as an oracle."""

import json
import subprocess
from pathlib import Path

from metadata_assets_tests.servers.support import tool


def ask_datahub(**questions):
    """Each keyword names a function of `answering.py`, and lists the inputs to call it with."""
    command = [tool("datahub/bin/python"), "-P", Path(__file__).with_name("answering.py")]
    return json.loads(subprocess.check_output(command, input=json.dumps(questions), text=True))
