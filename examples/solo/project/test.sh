[ "$(sh greet.sh Ada)" = "Hello, Ada." ] && echo "1 passed" || { echo "1 failed"; exit 1; }
