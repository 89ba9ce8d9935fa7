#!/usr/bin/env bash
# Installs a build, moves the result, and uses it as a user would: test_cmake_install.sh BUILD_DIR LIBEXEC_DIR
set -euxo pipefail
build=$1
libexec=$2
cmake=${CMAKE:-cmake}
consumer=$(dirname "$(realpath "$0")")/consumer
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$cmake" --install "$build" --prefix "$folder/first" >/dev/null
mv first prefix

"$cmake" -S "$consumer" -B consumer -DCMAKE_PREFIX_PATH="$folder/prefix"
grep "^mercer_DIR:PATH=$folder/prefix/" consumer/CMakeCache.txt
"$cmake" --build consumer
consumer/classify | grep 'the rings are separated'

printf '1 1:10\n1 1:20\n2 1:80\n2 1:90\n' >rows
prefix/bin/mercer train svc rows -o model
diff <(prefix/bin/mercer predict model rows) <(printf 'prediction\n1\n1\n2\n2\n')

links=prefix/$libexec/mercer
"$links/svm-scale" rows >scaled
"$links/svm-train" -q scaled scaled.model
"$links/svm-predict" scaled scaled.model labels | grep 'Accuracy = 100%'
