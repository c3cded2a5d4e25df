# shellcheck shell=bash disable=SC2154
# The three places that sources come from. Part of provide.sh, which sets `work`; the recipe sets
# `repository` and `commit`.

# apt-get with lists of its own, so that it needs no root and leaves the system alone.
private_apt() {
    apt-get -q -c "$work/apt/no-hooks.conf" \
        -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/apt/sources" \
        -o Dir::State::Lists="$work/apt/lists" -o Dir::Cache="$work/apt/cache" "$@"
}

# Copies the system's source lists, in both of their formats, with deb turned to deb-src.
prepare_apt() {
    local list
    mkdir -p "$work"/apt/{sources,lists/partial,cache}
    # The system's hooks would act on the system's files.
    printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success \
        >"$work/apt/no-hooks.conf"
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [[ -r $list ]] || continue
        sed -E 's/^deb[[:space:]]/deb-src /; s/^Types:.*/Types: deb-src/' "$list" \
            >"$work/apt/sources/${list##*/}"
    done
    # Third-party repositories often have no sources. The download decides whether that matters.
    private_apt update || true
}

fetch_from_apt() {
    local name=$1 folder=$2
    command -v apt-get >/dev/null && command -v dpkg-source >/dev/null || return 1
    [[ -d $work/apt ]] || prepare_apt
    mkdir "$work/apt/$name" &&
        (cd "$work/apt/$name" && private_apt source --only-source "$name") &&
        mv "$work/apt/$name"/*/ "$folder"
}

fetch_from_git() {
    local folder=$1
    git init --quiet "$folder"
    git -C "$folder" fetch --quiet --depth 1 "$repository" "$commit"
    git -C "$folder" checkout --quiet FETCH_HEAD
}

# Usage: fetch NAME FOLDER
fetch() {
    local name=$1 folder=$2
    if [[ -n ${BILLHOOK_DEPS_SOURCE:-} ]]; then
        cp -RH --preserve=timestamps "$BILLHOOK_DEPS_SOURCE/$name" "$folder"
        chmod -R u+w "$folder"
    elif ! fetch_from_apt "$name" "$folder"; then
        echo "apt has no sources for $name: fetching $repository"
        fetch_from_git "$folder"
    fi
}
