"""One HTML file that needs no network. matplotlib and Jinja2 are imported only to make it."""
