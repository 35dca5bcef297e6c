# Starts a Jupyter server on loopback, and drives a session through its WebSocket, through
# gotestcell test --server and through gotestcell mcp.
"$JUPYTER_ENV/bin/python" -B .ci/checks/live_test.py
