#!/bin/bash
# Which of the programs that a member starts are members too.
# shellcheck disable=SC2016 # Other shells expand what is in single quotes.
# shellcheck source=members.sh
source "$(dirname "$0")/members.sh"

readonly BALLAST=("$BUILD_DIR/tests/e2e/ballast" 24 write check)
readonly SHOW='echo "${LD_PRELOAD-none} ${FARPAGE_INTERNAL_JOB:+member}"'

test_every_way_to_start_a_program() {
    local way
    for way in execve execvp execl execveat fexecve SYS_execve SYS_execveat vfork posix_spawn \
        posix_spawnp system popen; do
        echo "$way"
        run_job 7 "${LAUNCHED[@]}" starter $way clear "${BALLAST[*]@Q} && echo \"\$0\" && exit 7"
        expect_silence
        expect_output $'write\ncheck\nsh'
        expect_paged stats.json
        run_job 0 "${LAUNCHED[@]}" starter $way assign "$SHOW"'; echo "$LD_LIBRARY_PATH"'
        expect_output "libm.so.6:$SHIM member"$'\n'"/it's mine"
    done
}

test_a_bare_preload_by_a_relative_path() {
    ln -s "$BUILD_DIR" build
    run_job 0 env LD_PRELOAD=build/libfarpage-preload.so env -i --chdir / "${BALLAST[@]}"
    expect_silence
    expect_paged stats.json
}

test_a_shim_that_needs_the_search_path() {
    mkdir 'a b'
    cp "$BUILD_DIR"/farpage{,-pager} "$SHIM" 'a b'
    run_job 0 'a b/farpage' run -- env LD_LIBRARY_PATH=/none "${BALLAST[@]}"
    expect_silence
    expect_paged stats.json
}

test_an_environment_that_is_in_order_is_left_as_it_is() {
    run_job 0 "${LAUNCHED[@]}" sh -c 'env env env >first; env >second'
    diff first second
}

test_the_child_of_a_static_program() {
    run_job 0 "${LAUNCHED[@]}" env -i "$(command -v static-starter)" execve keep "${BALLAST[*]@Q}"
    expect_one_line 'statically linked'
    expect_paged stats.json
}

test_slurm_and_containers_never_get_the_job() {
    local name
    for name in srun sbatch salloc apptainer singularity docker podman enroot bwrap; do
        printf '#!/bin/sh\n%s\n' "$SHOW" >$name
        chmod +x $name
        run_job 0 "${LAUNCHED[@]}" sh -c "./$name; env -i ./$name; LD_PRELOAD=\$LD_PRELOAD:libm.so.6 ./$name"
        expect_output $'none \nnone \nlibm.so.6 '
        case $name in
        srun | sbatch | salloc) expect_silence ;;
        *) expect_one_line "'./$name' runs without far memory" ;;
        esac
        run_job 0 "${LAUNCHED[@]}" ./$name
        expect_output 'none '
        expect_one_line "'./$name' runs without far memory"
    done
}

test_outside_on_purpose() {
    run_job 7 "${LAUNCHED[@]}" farpage outside sh -c "$SHOW; ${BALLAST[*]@Q}; exit 7"
    expect_output $'none \nwrite\ncheck'
    expect_silence
    expect_stats stats.json '.processes == 0'
    run_job 127 farpage outside -- no-such-program
    run_job 125 farpage outside
    expect_one_line 'no program to run'
}

test_a_nested_job_keeps_its_own_children() {
    run_job 0 "${LAUNCHED[@]}" farpage run --stats inner.json -- env -i "${BALLAST[@]}"
    expect_paged inner.json
    expect_stats stats.json '.processes == 0'
}

test_a_root_without_the_shim() {
    unshare --mount true || skip "cannot make a mount namespace"
    mkdir -p root/usr
    cp -P /bin /lib /lib64 root 2>/dev/null || skip "/usr is not merged"
    run_job 0 unshare --mount sh -c 'mount --bind /usr root/usr && exec "$@"' - \
        "${LAUNCHED[@]}" chroot root /bin/sh -c 'echo "${LD_PRELOAD-none}"'
    expect_output none
    expect_one_line "'/bin/sh' runs without far memory: .* out of its reach"
}

test_another_user_gets_no_ticket_that_was_withheld() {
    ((EUID == 0)) || skip "only root can change its user"
    run_job 0 "${LAUNCHED[@]}" setpriv --reuid 65534 --reset-env /bin/sh -c "$SHOW"
    expect_output 'none '
    expect_one_line 'as another user'
}

test_musl_is_not_given_the_shim() {
    ln -s /lib64/ld-linux-x86-64.so.2 ld-musl-x86_64.so.1
    run_job 0 "${LAUNCHED[@]}" sh -c 'posing-as-musl'
    expect_output none
    expect_one_line 'it uses musl'
}

test_go_with_cgo_is_paged_and_gets_no_warning() {
    run_job 0 "${LAUNCHED[@]}" go-ballast 24 write check
    expect_silence
    expect_paged stats.json
}

run_tests "$@"
