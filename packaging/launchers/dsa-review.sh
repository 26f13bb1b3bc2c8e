#!/bin/sh
# Opens DSA Review on Linux, and for "DSA Review.app" on macOS. The first start sets it up.
# A program that Finder starts lacks the folders where Python's installers put it.
[ "$(uname)" = Darwin ] && PATH="/opt/homebrew/bin:/usr/local/bin:$PATH"
exec python3 "$(dirname "$(readlink -f "$0")")/../start.py" launch "$@"
