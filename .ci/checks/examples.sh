# Runs every example with nbclient, and compares its saved outputs with nbval. They run in a copy,
# since they write files. nbval does not count executions, so a cell whose output names In[n] has the
# tag nbval-ignore-output; a test that fails there still fails the run.
copy_dir=$(mktemp -d)
trap 'rm -rf "$copy_dir"' EXIT
cp -R examples "$copy_dir/nbclient"
cp -R examples "$copy_dir/nbval"

cd "$copy_dir/nbclient"
for notebook in *.ipynb; do
	"$JUPYTER_ENV/bin/jupyter" execute --timeout 600 "$notebook"
done

cd "$copy_dir/nbval"
"$JUPYTER_ENV/bin/python" -m pytest --nbval -p no:cacheprovider ./*.ipynb
