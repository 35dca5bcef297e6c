# Runs gotestsum on the events of gotestcell test -json, and compares its counts with the notebook's.
temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
GOBIN=$temp_dir go install gotest.tools/gotestsum@v1.13.0
cd "$temp_dir"

cat >mixed.ipynb <<'NOTEBOOK'
{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [
 {"cell_type": "code", "id": "good", "source": "func good_test() {}\nfunc TestLater(t *testing.T) { t.Skip() }"},
 {"cell_type": "code", "id": "bad", "source": "func TestBad(t *testing.T) { t.Run(\"sub\", func(t *testing.T) { t.Error(\"too small\") }) }"},
 {"cell_type": "code", "id": "boom", "source": "panic(\"no data\")"}]}
NOTEBOOK

status=0
./gotestsum --format testname --junitfile junit.xml --raw-command -- gotestcell test -json mixed.ipynb >summary || status=$?
cat summary
test "$status" = 1
grep -q '^DONE 5 tests, 1 skipped, 3 failures in' summary
grep -q 'too small' summary
grep -q '<testsuite tests="5" failures="3"' junit.xml

./gotestsum --raw-command -- gotestcell test -json -run good --cell good mixed.ipynb | tee summary
grep -q '^DONE 1 tests in' summary
