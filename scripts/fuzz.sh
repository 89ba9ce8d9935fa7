#!/usr/bin/env bash
# Fuzzes the readers and the model loader under AddressSanitizer and UBSan: scripts/fuzz.sh BUILD_DIR SECONDS
# BUILD_DIR holds an ordinary build with the program. The corpus stays in BUILD_DIR/fuzz, and so does any finding.
set -euo pipefail
build=$(realpath "$1")
seconds=$2
cd "$(dirname "$0")/.."

CXX=${FUZZ_CXX:-clang++-19} cmake -S tests/fuzz -B "$build/fuzz" -G Ninja -DMERCER_BUILD="$build" >/dev/null
cmake --build "$build/fuzz" --parallel "${JOBS:-$(nproc)}"
cd "$build/fuzz"
mkdir -p table model libsvm_files

printf 'a,when,kind,y\n1.5,2024-03-01,red,1\n-2,2024-03-02 12:30,"b,lue",0\n,13/03/2024,red,1\n3,1 Mar 24,red,0\n' >table/mixed
printf 'Title\n\nx;z;y\n1,5;1.000;a\n2,25;12%%;b\n(3);5 €;a\n' >table/locale
printf '\xff\xfea\0\t\0y\0\r\0\n\0001\0\t\0002\0' >table/utf16
printf "@relation r\n@attribute 'a b' real\n@attribute c {x,y}\n@data\n1,x\n{0 2,1 'y'} %% z\n" >table/arff
printf '@relation r\n@attribute d date "d MMM yy h:mm a"\n@attribute s string\n@attribute y {1,U}\n@data\n"2 Jan 24 1:30 pm",\xc3\xa9,U\n' >table/declared
printf 'Id,w,t,zip,y\n1,5kg,18.00.00,02134,"NA"\n2,6kg,19.30.00,10001,Yes\n3,7kg,10.11.12,00501,yes\n' >table/units
gzip -c table/mixed >table/gzip
python3 -c 'import bz2, lzma, zipfile
text = open("table/mixed", "rb").read()
for module in bz2, lzma: open("table/" + module.__name__, "wb").write(module.compress(text))
with zipfile.ZipFile("table/zip", "w", zipfile.ZIP_DEFLATED) as file: file.writestr("t", text)'
printf '1 qid:1 1:0.5 900:2 # c\n-1 qid:2 2:1\n1 qid:2 3:-1\n-1 qid:2 1:2 3:1\n' >table/libsvm
printf "\x93NUMPY\x01\0\x3c\0{'descr': '<i2', 'fortran_order': False, 'shape': (2, 2), }\n\1\0\2\0\3\0\4\0" >table/npy
printf '\0\0\x08\x02\0\0\0\x02\0\0\0\x01\x07\x09' >table/idx
printf 'x,k,y\n1,a,1\n2,b,0\n3,a,1\n5,b,0\n4,a,0\n7,b,1\n9,a,0\n8,b,1\n' >rows.csv
for kind in $("$build/bin/mercer" train --help | sed -n '/^Subcommands/,$ s/^  \([a-z-]*\) .*/\1/p'); do
    "$build/bin/mercer" train "$kind" rows.csv -o "model/$kind" >/dev/null 2>&1 || echo "No seed of kind $kind"
done
# The default net is longer than the longest input.
"$build/bin/mercer" train convnet rows.csv --conv-layers 2:2:1 --hidden-layer-sizes 2 --max-iter 2 -o model/convnet >/dev/null 2>&1
"$build/bin/mercer" train svc table/libsvm --probability -o model/sparse >/dev/null 2>&1
"$build/bin/mercer" svm-scale -y 0 1 -s libsvm_files/ranges table/libsvm >/dev/null 2>&1
for type in 0 2 3; do "$build/bin/mercer" svm-train -q -s "$type" table/libsvm "libsvm_files/$type"; done

# shellcheck disable=SC2016 # The inner shell expands these.
printf '%s\n' table model libsvm_files | xargs -P 3 -I {} bash -c \
    './fuzz_$0 -max_total_time=$1 -max_len=4096 -timeout=20 $0 2>$0.log && echo "$0: $(tail -n 1 $0.log)" || { grep -v "^#[0-9]" $0.log; exit 1; }' {} "$seconds"
