"""Streamlit's settings. They are in code because its defaults are unsafe and no file ships."""

from streamlit import config
from streamlit.runtime import memory_media_file_storage

from flowqa import limits

VISITOR_HEADER = "x-flowqa-visitor"

OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    # A full collection after every redraw takes longer than most redraws.
    "runner.postScriptGC": False,
    "server.allowRunOnSave": False,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": limits.FILE_BYTES // 2**20,
    # This also ties a session to its visitor, so that nobody else can resume it.
    "server.trustedUserHeaders": {VISITOR_HEADER: "key"},
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.375rem",
    "theme.headingFontSizes": ["2rem", "1.5rem", "1.2rem", "1.05rem", "1rem", "0.9rem"],
    "theme.light.primaryColor": "#0b62b8",
    "theme.dark.primaryColor": "#2f81d6",
}


def apply() -> None:
    """Override whatever the environment and any config.toml say."""
    config.get_config_options()
    for key, value in OPTIONS.items():
        config.set_option(key, value)
    # Streamlit names a large download by three slices of it, so two that differ elsewhere collide.
    vars(memory_media_file_storage)["_PARTIAL_HASH_THRESHOLD"] = float("inf")
