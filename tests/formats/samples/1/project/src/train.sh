echo "trained with $1" > "$2/model.txt"
