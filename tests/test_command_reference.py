import runpy
from pathlib import Path


def test_the_command_reference_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "commands.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run: python scripts/commands.py"
