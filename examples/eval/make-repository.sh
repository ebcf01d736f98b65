#!/bin/sh
# Makes the repository ./calc: a library with four faults, and for each a tagged commit that fixes and tests it.
set -eu
git init --quiet calc
cd calc
git config user.name Example
git config user.email example@example.com
git config commit.gpgSign false
git config tag.gpgSign false
mkdir tests

cat >calc.sh <<'END'
add() { echo $(($1 - $2)); }
double() { echo $(($1 * 3)); }
larger() { if [ "$1" -lt "$2" ]; then echo "$1"; else echo "$2"; fi; }
parity() { echo $(($1 % 3)); }
END
git add . && git commit --quiet --message "Start the library"

fix() { # TAG EDIT CALL RESULT MESSAGE
  sed -e "$2" calc.sh >fixed && mv fixed calc.sh
  printf '. ./calc.sh\ngot=$(%s)\necho "%s gives $got"\n[ "$got" = %s ]\n' "$3" "$3" "$4" >"tests/test_$1.sh"
  git add . && git commit --quiet --message "$5" && git tag "$1"
}
fix add 's/$1 - $2/$1 + $2/' 'add 2 3' 5 'Make add give the sum, and not the difference'
fix double 's/$1 \* 3/$1 * 2/' 'double 4' 8 'Stop double from tripling'
fix larger 's/-lt/-gt/' 'larger 2 7' 7 'Make larger give the larger number'
fix parity 's/% 3/% 2/' 'parity 8' 0 'Fix a bug'
