// Functions with awkward names: C++ ones, and code objects that share one address in turn.
#include "jit.h"
#include "work.h"

namespace shapes
{
template <typename T> struct box {
    static NOINLINE long fill(void *)
    {
        spin(40);
        return 0;
    }
};
} // namespace shapes

int main()
{
    static const char *const names[] = {
        "semi;colon",
        "\"double\" 'single' <&>",
        "two\nlines\r",
        "na\xc3\xafve \xe5\x87\xbd\xe6\x95\xb0",
        "bad\xff\xc3 bytes\x1b",
        "lambda 12",
        "",
    };
    for (const char *name : names) {
        pcslot_code code = 0;
        emit(&chain_body, at(0));
        pcslot_code_info info = code_at(at(0), chain_body.size, nullptr);
        info.name = name;
        CHECK_OK(pcslot_code_add(&info, &code));
        run(code, shapes::box<int>::fill, nullptr);
        CHECK_OK(pcslot_code_remove(code));
    }
    return 0;
}
