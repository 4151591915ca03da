// Built twice, into libraries of one layout that differ in a single instruction.
int compute(void);

int compute(void)
{
#ifdef IS_TWICE
    __asm__ volatile("addpd %%xmm0, %%xmm0" ::: "xmm0");
    return 2;
#else
    __asm__ volatile("addsd %%xmm0, %%xmm0" ::: "xmm0");
    return 1;
#endif
}
