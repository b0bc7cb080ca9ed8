from pcnet_cli.main import run

run()
