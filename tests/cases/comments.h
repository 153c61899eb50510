/* Comments and strings that would be code, a test or an interpolation if copied carelessly. */

/** About the type.
 * ```
 * compile_error!("a doctest");
 * ```
 *
 *     panic!("an indented doctest");
 * {{ raise "a macro" }} {% raise "another" %} #{exit} [a::link] <b> \
 * }
 */
typedef struct {
    int depth; /**< about a field: "]; err */
} well;
enum rope { ROPE_SHORT /* about a member } */, ROPE_LONG };
/// First line
/// second line #<loc:"x",1,1>
#define WELL_TEXT "\"; err\n#{exit} {{1}} */ \\"
/** Turns‮ around, and ends early. */
int well_draw(well *from);
