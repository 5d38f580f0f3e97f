/* A library to walk through and to patch. */
void call_back(void (*function)(void));
int twice(int value);

void call_back(void (*function)(void))
{
    function();
    __asm__ volatile("" ::: "memory");
}

int twice(int value)
{
    return 2 * value;
}
