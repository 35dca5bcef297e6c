# Runs jupyter_kernel_test against the installed kernel.
"$JUPYTER_ENV/bin/python" -B .ci/checks/kernel_test.py
