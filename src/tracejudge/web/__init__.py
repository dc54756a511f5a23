"""The web UI: pages rendered on the server, under /ui."""
