"""`tracejudge demo`."""

from tracejudge.cli.serve import DataDir, Host, Port, settings_with


def demo(host: Host = None, port: Port = None, data_dir: DataDir = None) -> None:
    """Serve, send sample conversations through the LangSmith SDK, and judge them with no key."""
    from pydantic import SecretStr

    from tracejudge.access.vault import key_from_file
    from tracejudge.cli import server, tour

    settings = settings_with(host=host, port=port)
    # The samples stay out of any real installation that the environment points at.
    settings.database_url = None
    settings.data_dir = data_dir or settings.data_dir / "demo"
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = settings.api_key or SecretStr(key_from_file(settings.data_dir / "demo.key"))
    settings.api_key = key
    if "log_level" not in settings.model_fields_set:
        settings.log_level = "warning"
    server.run(settings, lambda started: tour.give(started, key.get_secret_value(), settings))
