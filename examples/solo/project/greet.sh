echo "Helo, $1."
