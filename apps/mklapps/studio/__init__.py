"""The Streamlit app. It shows a `Workspace`, and holds no logic of its own."""
