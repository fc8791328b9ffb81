"""Code that runs on hosts. It is sent over a session and is never in a file there. It must run on Python 3.6, with only
the standard library."""
