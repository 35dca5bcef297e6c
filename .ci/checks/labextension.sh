# Lints and builds the JupyterLab extension in a copy, compares that with the committed build, and
# tests the installed one in Chromium. It needs Node.js 26 or later.
if ! command -v chromium >/dev/null; then
	root=()
	[ "$(id -u)" = 0 ] || root=(sudo)
	"${root[@]}" apt-get update -qq
	"${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
fi

source=$PWD/kernelspec/labextension
copy_dir=$(mktemp -d)
trap 'rm -rf "$copy_dir"' EXIT
tar -C "$source" --exclude=./node_modules --exclude=./lib --exclude=./built -cf - . | tar -C "$copy_dir" -xf -
cd "$copy_dir"

npm ci --engine-strict --no-audit --no-fund
npm run build
npm run lint
if ! diff -rq built "$source/built"; then
	echo "The committed build is out of date: run npm ci && npm run build in kernelspec/labextension." >&2
	exit 1
fi
PATH=$JUPYTER_ENV/bin:$PATH npm test
