# Follows the session's process groups until the host's end of stdin closes, then ends all that is left.
# It uses builtins alone for that, so it works when no process can be started.
trap '' HUP INT QUIT TERM
groups=()
while read -r change group; do
    if [[ $change == + ]]; then groups[group]=$group; else unset 'groups[group]'; fi
done
for group in "${groups[@]}"; do kill -KILL -- "-$group"; done

# On Linux, processes that left their group still show the session's mark among their limits.
killed=()
found=yes
while [[ $found ]]; do
    found=
    for file in /proc/[0-9]*/limits; do
        pid=${file//[^0-9]/}
        limits=
        read -r -d '' limits <"$file"
        if [[ $limits == *" $session"???????" "* && ! ${killed[pid]} ]]; then
            kill -KILL "$pid"
            killed[pid]=yes
            found=yes
        fi
    done
done
command -p rm -rf -- "$tmp_dir"
