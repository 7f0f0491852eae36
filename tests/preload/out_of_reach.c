/* Linked statically, or with the note by which Go's linker marks its programs. */

#ifdef WITH_GO_NOTE
__asm__(".pushsection .note.go.buildid, \"a\", @note\n"
        ".balign 4\n"
        ".long 4, 4, 4\n"
        ".ascii \"Go\\0\\0test\"\n"
        ".popsection\n");
#endif

#ifndef WITHOUT_MAIN
int main(void)
{
    return 0;
}
#endif
