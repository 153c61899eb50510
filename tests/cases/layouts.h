/* Packed, over-aligned and nested records, and tags that share a name with something else. */
typedef struct __attribute__((packed)) { char tag; int count; double mass; } crate_tight;
#pragma pack(push, 2)
typedef struct { char tag; int count; long long big; } crate_paired;
#pragma pack(pop)
typedef struct __attribute__((aligned(32))) { float x, y, z; } crate_wide;
typedef struct __attribute__((aligned(8))) { int x, y; } crate_even;
typedef struct { char lead; crate_wide wide; char tail; crate_even even[2]; } crate_holder;
typedef struct { char lead; _Alignas(16) int late; } crate_late;
typedef union __attribute__((aligned(16))) { char bytes[3]; short half; } crate_either;
typedef struct {
    int kind;
    union { struct { short row, column; }; double whole; };
    struct { char grid[2][3]; union { int i; float f; } cell; } inner;
    int rest[];
} crate_nested;
struct crate_link { struct crate_link *next; struct crate_unseen *unseen; };
#define CRATE_QUOTE "it's \"#{x}\" {{y}} \\ \n caf\xc3\xa9"
#define CRATE_HUGE 1e300
#define CRATE_BELOW (-2.5f)
#define CRATE_BRACE {
#define CRATE_AFTER 7
int crate_take(crate_wide wide);
#define CRATE_WRAPPED ("a\a\b\t\v\f\r\x1b" "7")
#define CRATE_DAY __DATE__
#define CRATE_BUILT "built " CRATE_DAY
typedef union { float f; double d; } crate_real;
double crate_weigh(crate_real real);
