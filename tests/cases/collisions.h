/* Names that meet once their case is converted, their keyword escaped or their tag dropped. */
struct moss { int lowTide; int low_tide; int LowTide; int self; int self_; int _padding1; _Alignas(32) char late; };
int moss(struct moss *moss);
struct fern { short size; };
typedef double fern;
enum leaf { LEAF_RED, leaf_red, LeafRed, leaf, eax, eax_, name };
typedef struct { int a; } moss_bed, mossBed, MossBed;
typedef unsigned short word;
typedef struct { word dd; char Error; } Error;
#define MOSS_BED 3
int mossGrow(int LEAF_RED, int unnamed3, int);
int moss_grow(int end, int end_, int End);
int MossGrow(void);
extern int moss_count;
