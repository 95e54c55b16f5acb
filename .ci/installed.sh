#!/usr/bin/env bash
# Uses an nncli that is installed without extras, from an empty folder outside the checkout.
# The argument is the checkout's configs/.
set -euxo pipefail

python -c 'import nncli, pathlib, sys
package = pathlib.Path(nncli.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists(), package'

version=$(python -c 'import importlib.metadata as m; print(m.version("nncli"))')
[[ $(nncli --version) == "nncli $version" ]]

for config in "$1"/*.yaml; do
    name=$(basename "$config" .yaml)
    nncli new --example "$name" --out "$name.yaml"
    cmp "$config" "$name.yaml"
done

python -c 'import random
random.seed(0)
print("size,colour,kind")
for _ in range(300):
    size = random.gauss(0, 1)
    print(size, random.choice(["red", "blue"]), size + random.gauss(0, 0.3) > 0, sep=",")' >rows.csv
nncli new rows.csv --target kind
nncli inspect-init --check
nncli train config.yaml --out run --require 'accuracy>=0.8'
nncli evaluate run
nncli inspect run
[[ $(nncli predict run rows.csv | wc -l) == 301 ]]
python -c 'import nncli; assert len(nncli.load("run").predict("rows.csv")) == 300'

# The script that --install-completion writes, driven as Bash drives it on Tab.
eval "$(_NNCLI_COMPLETE=source_bash nncli)"
COMP_WORDS=(nncli tra) COMP_CWORD=1
_nncli_completion nncli
[[ ${COMPREPLY[*]} == train ]]

needs_extra() {
    local extra=$1 status=0
    shift
    "$@" 2>message || status=$?
    cat message
    [[ $status == 2 && $(wc -l <message) == 1 ]]
    grep -F "pip install '.[$extra]'" message
}
python -c 'import zipfile; zipfile.ZipFile("rows.xlsx", "w").writestr("xl/workbook.xml", "")'
needs_extra onnx nncli export run
needs_extra plot nncli plot run
needs_extra xlsx nncli new rows.xlsx --target kind --out sheet.yaml
needs_extra cluster nncli sweep xor.yaml --vary training.epochs=1,2 --scheduler inproc://unused
