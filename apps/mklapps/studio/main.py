"""The script that Streamlit runs for every change on the screen."""

from mklapps.studio.frame import show
from mklapps.studio.server import workspace

show(workspace())
