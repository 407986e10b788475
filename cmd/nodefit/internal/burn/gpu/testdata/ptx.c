/*
 * An interpreter for the few PTX instructions that nodefit-cuda uses, written from NVIDIA's
 * manual. It knows nothing of the kernels, so the tests run their real text.
 *
 * It runs a warp's 32 lanes in step. A lane may return early, but all that are left must take
 * the same branches. Whether the text is well formed is for ptxas to say.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx.h"

enum { LANES = 32, MAX_NAMES = 128, MAX_CODE = 128, MAX_OPERANDS = 11, MAX_PARAMETERS = 8 };

#define OPCODES(X) \
	X(MOV32, "mov.u32 mov.f32 ld.param.u32") X(MOV64, "ld.param.u64 cvta.to.global.u64") \
	X(ADD32, "add.u32") X(ADD64, "add.u64") X(SUB, "sub.u32") X(MUL, "mul.lo.u32") X(MAD, "mad.lo.u32") X(MAD_WIDE, "mad.wide.u32") \
	X(SHR, "shr.u32") X(AND, "and.b32") X(OR, "or.b32") X(XOR, "xor.b32") \
	X(SET_GE, "setp.ge.u32") X(SET_NE, "setp.ne.u32") X(SET_NEU, "setp.neu.f32") X(SET_NEU_OR, "setp.neu.or.f32") \
	X(LOAD_HALF, "ld.global.b16") X(LOAD, "ld.global.b32") \
	X(LOAD2, "ld.global.v2.f32") X(LOAD4, "ld.global.v4.b32") X(STORE4, "st.global.v4.b32") \
	X(RED_ADD, "red.global.add.u64") X(RED_OR, "red.global.or.b32") X(RED_MIN, "red.global.min.u32") X(RED_MAX, "red.global.max.u32") \
	X(CVT, "cvt.f32.f16") X(FMA, "fma.rn.f32") X(MMA, "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32") \
	X(BRA, "bra bra.uni") X(RET, "ret")
#define NAME(name, spellings) name,
#define SPELLINGS(name, spellings) " " spellings " ",
enum opcode { OPCODES(NAME) UNKNOWN };
static const char *spellings[] = {OPCODES(SPELLINGS)};

/* Registers, constants, parameters and labels all have a name, and a value in each lane. */
struct kernel {
	char names[MAX_NAMES][32];
	uint64_t initial[MAX_NAMES];
	int nameCount;
	struct { int name, size; } parameters[MAX_PARAMETERS];
	int parameterCount;
	struct instruction { enum opcode opcode; int guard, operands[MAX_OPERANDS], offset; } code[MAX_CODE];
	int length;
};

enum { ALWAYS, TID, NTID, CTAID, NCTAID, LANEID, SMID };
static const char *builtIn[] = {"1", "%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", "%laneid", "%smid"};

static int named(struct kernel *k, const char *name) {
	for (int i = 0; i < k->nameCount; i++)
		if (!strcmp(k->names[i], name))
			return i;
	if (k->nameCount == MAX_NAMES)
		abort();
	snprintf(k->names[k->nameCount], sizeof k->names[0], "%s", name);
	if (!strncmp(name, "0f", 2))
		k->initial[k->nameCount] = strtoull(name + 2, NULL, 16);
	else /* a register starts with rubbish */
		k->initial[k->nameCount] = *name == '%' ? 0xdeadbeef : strtoull(name, NULL, 0);
	return k->nameCount++;
}

static int parseStatement(struct kernel *k, char *text) {
	const char *between = " \t\n,{}[]";
	char *rest, *word = strtok_r(text, between, &rest), padded[80];
	if (word && strchr(word, ':')) {
		*strchr(word, ':') = 0;
		k->initial[named(k, word)] = k->length;
		word = strtok_r(NULL, between, &rest);
	}
	if (!word || !strcmp(word, ".reg"))
		return 1;
	struct instruction in = {.guard = ALWAYS};
	if (*word == '@') {
		in.guard = named(k, word + 1);
		word = strtok_r(NULL, between, &rest);
	}
	snprintf(padded, sizeof padded, " %s ", word);
	while (in.opcode < UNKNOWN && !strstr(spellings[in.opcode], padded))
		in.opcode++;
	for (int i = 0; i < MAX_OPERANDS && (word = strtok_r(NULL, between, &rest)); i++) {
		char *plus = strchr(word, '+');
		if (plus)
			in.offset = atoi(plus + 1), *plus = 0;
		in.operands[i] = named(k, word);
	}
	if (in.opcode == UNKNOWN || k->length == MAX_CODE)
		return 0;
	k->code[k->length++] = in;
	return 1;
}

static struct kernel *parse(const char *ptx, const char *name) {
	char *text = strdupa(ptx), entry[64], parameter[32];
	for (char *comment; (comment = strstr(text, "//"));)
		memset(comment, ' ', strcspn(comment, "\n"));
	snprintf(entry, sizeof entry, ".entry %s(", name);
	if (!(text = strstr(text, entry)))
		return NULL;
	*strstr(text, "\n}") = 0;

	struct kernel *k = calloc(1, sizeof *k);
	for (int i = ALWAYS; i <= SMID; i++)
		named(k, builtIn[i]);
	char *head = strsep(&text, "{");
	for (int bits; (head = strstr(head + 1, ".param")) && sscanf(head, ".param .u%d %31[a-z]", &bits, parameter) == 2; k->parameterCount++) {
		k->parameters[k->parameterCount].name = named(k, parameter);
		k->parameters[k->parameterCount].size = bits / 8;
	}
	while (text)
		if (!parseStatement(k, strsep(&text, ";")))
			return NULL;
	return k;
}

static float asFloat(uint32_t bits) { float f; memcpy(&f, &bits, 4); return f; }
static uint32_t asBits(float f) { uint32_t bits; memcpy(&bits, &f, 4); return bits; }

/* The two formats differ by 13 bits of fraction, and by 112 in the exponent's bias. */
static float fromHalf(uint16_t h) { return asFloat((uint32_t)(h & 0x8000) << 16 | (h & 0x7fff) << 13) * 0x1p112f; }

typedef uint64_t lanes[LANES];

/* This follows "Matrix Fragments for mma.m16n8k8". The operands are d0-d3, two of a, one of b, and c0-c3. */
static void mma(uint64_t *const o[]) {
	float a[16][8], b[8][8], c[16][8];
	for (int lane = 0; lane < LANES; lane++) {
		int group = lane >> 2, thread = lane % 4;
		for (int i = 0; i < 4; i++) {
			int row = group + (i < 2 ? 0 : 8), column = thread * 2 + (i & 1);
			a[row][column] = fromHalf(o[4 + i / 2][lane] >> 16 * (i & 1));
			c[row][column] = asFloat(o[7 + i][lane]);
		}
		for (int i = 0; i < 2; i++)
			b[thread * 2 + i][group] = fromHalf(o[6][lane] >> 16 * i);
	}
	for (int row = 0; row < 16; row++)
		for (int k = 0; k < 8; k++)
			for (int column = 0; column < 8; column++)
				c[row][column] += a[row][k] * b[k][column];
	for (int lane = 0; lane < LANES; lane++)
		for (int i = 0; i < 4; i++)
			o[i][lane] = asBits(c[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)]);
}

/* EACH does something in every lane that is on. AT also points p at the memory that an operand names. */
#define EACH(...) \
	if (on == ~0u) for (int i = 0; i < LANES; i++) { __VA_ARGS__; } \
	else for (int i = 0; i < LANES; i++) if (on >> i & 1) { __VA_ARGS__; }
#define AT(operand, type, count, ...) EACH( \
	uint64_t address = o[operand][i] + in->offset; \
	type *p = l->reach(address, count * sizeof *p); \
	if (!p || address % (count * sizeof *p)) return 0; \
	__VA_ARGS__)
#define U(operand) ((uint32_t)o[operand][i])
#define F(operand) asFloat(o[operand][i])
#define D o[0][i]

static int runWarp(const struct kernel *k, struct launch *l, lanes *values) {
	uint32_t live = ~0u;
	int sm = values[SMID][0];
	for (int next = 0; live;) {
		if (next == k->length)
			return 0;
		const struct instruction *in = &k->code[next++];
		uint32_t on = live;
		for (int i = 0; in->guard != ALWAYS && i < LANES; i++)
			on &= ~((uint32_t)!values[in->guard][i] << i);
		if (!on)
			continue;
		uint64_t *o[MAX_OPERANDS];
		for (int i = 0; i < MAX_OPERANDS; i++)
			o[i] = values[in->operands[i]];

		switch (in->opcode) {
		case MOV32: EACH(D = U(1)) break;
		case MOV64: EACH(D = o[1][i]) break;
		case ADD32: EACH(D = U(1) + U(2)) break;
		case ADD64: EACH(D = o[1][i] + o[2][i]) break;
		case SUB: EACH(D = U(1) - U(2)) break;
		case MUL: EACH(D = U(1) * U(2)) break;
		case MAD: EACH(D = U(1) * U(2) + U(3)) break;
		case MAD_WIDE: EACH(D = (uint64_t)U(1) * U(2) + o[3][i]) break;
		case SHR: EACH(D = U(1) >> U(2)) break;
		case AND: EACH(D = U(1) & U(2)) break;
		case OR: EACH(D = U(1) | U(2)) break;
		case XOR: EACH(D = U(1) ^ U(2)) break;
		case SET_GE: EACH(D = U(1) >= U(2)) break;
		case SET_NE: EACH(D = U(1) != U(2)) break;
		case SET_NEU: EACH(D = F(1) != F(2)) break;
		case SET_NEU_OR: EACH(D = F(1) != F(2) || U(3)) break;
		case LOAD_HALF: AT(1, uint16_t, 1, D = *p) break;
		case LOAD: AT(1, uint32_t, 1, D = *p) break;
		case LOAD2: AT(2, uint32_t, 2, D = p[0], o[1][i] = p[1]) break;
		case LOAD4: AT(4, uint32_t, 4, D = p[0], o[1][i] = p[1], o[2][i] = p[2], o[3][i] = p[3], l->bytes += 16) break;
		case STORE4: AT(0, uint32_t, 4, p[0] = U(1), p[1] = U(2), p[2] = U(3), p[3] = U(4), l->bytes += 16) break;
		case RED_ADD: AT(0, uint64_t, 1, *p += o[1][i]) break;
		case RED_OR: AT(0, uint32_t, 1, *p |= U(1)) break;
		case RED_MIN: AT(0, uint32_t, 1, *p = U(1) < *p ? U(1) : *p) break;
		case RED_MAX: AT(0, uint32_t, 1, *p = U(1) > *p ? U(1) : *p) break;
		case CVT: EACH(D = asBits(fromHalf(U(1)))) break;
		case FMA:
			EACH(D = asBits((double)F(1) * F(2) + F(3)))
			l->fmaOperations += 2 * __builtin_popcount(on);
			if (sm == l->wrongFMA)
				o[0][5] = asBits(asFloat(o[0][5]) + 1);
			break;
		case MMA:
			if (on != ~0u)
				return 0;
			mma(o);
			l->mmaOperations += 2 * 16 * 8 * 8;
			if (sm == l->wrongMMA)
				o[3][31] = asBits(asFloat(o[3][31]) + 1);
			break;
		case BRA:
			if (on != live)
				return 0;
			next = o[0][0];
			break;
		case RET: live &= ~on; break;
		case UNKNOWN: return 0;
		}
	}
	return 1;
}

static int run(const struct kernel *k, struct launch *l) {
	static lanes values[MAX_NAMES];
	uint64_t initial[MAX_NAMES];
	memcpy(initial, k->initial, sizeof initial);
	for (int i = 0; i < k->parameterCount; i++)
		memcpy(&initial[k->parameters[i].name], l->arguments[i], k->parameters[i].size);
	initial[NTID] = l->threads, initial[NCTAID] = l->groups;

	for (unsigned group = 0; group < l->groups; group++)
		for (unsigned first = 0; first < l->threads; first += LANES) {
			initial[CTAID] = group, initial[SMID] = group % l->sms;
			for (int lane = 0; lane < LANES; lane++) {
				initial[TID] = first + lane, initial[LANEID] = lane;
				for (int name = 0; name < k->nameCount; name++)
					values[name][lane] = initial[name];
			}
			if (!runWarp(k, l, values))
				return 0;
		}
	return 1;
}

const struct interpreter interpreter = {parse, run};
