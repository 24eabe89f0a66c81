"""Sphinx's settings. The pages that it reads are written by stage.py."""

from pathlib import Path

from sphinx.application import Sphinx

project = html_title = "rankwise"
root_doc = "README"
extensions = ["myst_parser", "breathe", "sphinx_copybutton"]

# Headings get the anchors that git hosts give them, and quotes stay as they are typed.
myst_heading_anchors = 6
smartquotes = False
highlight_language = "text"

add_module_names = False
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"
python_display_short_literal_types = True
cpp_index_common_prefix = ["rankwise::"]
breathe_default_project = "rankwise"
breathe_default_members = ("members", "undoc-members")
breathe_domain_by_extension = {"h": "c", "hpp": "cpp"}
breathe_show_include = False
breathe_show_define_initializer = False

pygments_style, pygments_dark_style = "xcode", "github-dark"
html_theme = "furo"
html_favicon = html_logo = "../../web/public/icon.svg"
html_static_path = ["static"]
templates_path = ["templates"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_show_sphinx = False
html_use_index = html_domain_indices = False
html_theme_options = {
    # The explainer's accent.
    "light_css_variables": {
        f"color-brand-{use}": "#2456b3" for use in ("primary", "content", "visited")
    },
    "dark_css_variables": {
        f"color-brand-{use}": "#8fb6ff" for use in ("primary", "content", "visited")
    },
}


def setup(app: Sphinx) -> None:
    app.config.breathe_projects = {"rankwise": str(Path(app.srcdir).parent / "doxygen/xml")}
    if "explainer" in app.tags:
        parts = ["brand", "search", "scroll-start", "navigation", "scroll-end"]
        sidebar = [f"sidebar/{part}.html" for part in parts]
        sidebar.insert(parts.index("navigation"), "explainer.html")
        app.config.html_sidebars = {"**": sidebar}
