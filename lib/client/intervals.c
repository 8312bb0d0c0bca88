/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps intervals in a treap, in the order of their starts. For any thread, one at a time. */
#include "client/intervals.h"

#include "base/random.h"

static uintptr_t
start_of(struct fw_user_buffer buffer)
{
	return (uintptr_t)buffer.start;
}

static uintptr_t
end_of(struct fw_user_buffer buffer)
{
	return start_of(buffer) + buffer.length;
}

static uintptr_t
highest_end(const struct fw_interval *tree)
{
	return tree != NULL ? tree->highest_end : 0;
}

static struct fw_interval *
update(struct fw_interval *root)
{
	const uintptr_t left = highest_end(root->children[0]),
			right = highest_end(root->children[1]);
	const uintptr_t below = FW_MAX(left, right);

	root->highest_end = FW_MAX(end_of(root->buffer), below);
	return root;
}

static bool
has_priority(const struct fw_interval *one, const struct fw_interval *other)
{
	return fw_mix((uintptr_t)one) > fw_mix((uintptr_t)other);
}

/* Which child of `root` leads to `interval`. Their own addresses break a tie. */
static int
side_of(const struct fw_interval *root, const struct fw_interval *interval)
{
	if (interval->buffer.start == root->buffer.start)
		return (uintptr_t)interval > (uintptr_t)root;
	return start_of(interval->buffer) > start_of(root->buffer);
}

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic. */
static struct fw_interval *
add(struct fw_interval *root, struct fw_interval *interval)
{
	struct fw_interval *child;
	int side;

	if (root == NULL)
		return update(interval);
	side = side_of(root, interval);
	child = root->children[side] = add(root->children[side], interval);
	if (!has_priority(child, root))
		return update(root);
	root->children[side] = child->children[!side];
	child->children[!side] = update(root);
	return update(child);
}

static struct fw_interval *
join(struct fw_interval *left, struct fw_interval *right)
{
	if (left == NULL || right == NULL)
		return left != NULL ? left : right;
	if (has_priority(left, right)) {
		left->children[1] = join(left->children[1], right);
		return update(left);
	}
	right->children[0] = join(left, right->children[0]);
	return update(right);
}

static struct fw_interval *
without(struct fw_interval *root, const struct fw_interval *interval)
{
	const int side = side_of(root, interval);

	if (root == interval)
		return join(root->children[0], root->children[1]);
	root->children[side] = without(root->children[side], interval);
	return update(root);
}
/* NOLINTEND(misc-no-recursion) */

void
fw_intervals_add(struct fw_interval **tree, struct fw_interval *interval)
{
	interval->children[0] = interval->children[1] = NULL;
	if (interval->buffer.length > 0)
		*tree = add(*tree, interval);
}

void
fw_intervals_remove(struct fw_interval **tree, struct fw_interval *interval)
{
	if (interval->buffer.length > 0)
		*tree = without(*tree, interval);
}

/* An interval on the left that ends late enough and does not overlap starts too late, as do all on
 * the right. */
bool
fw_intervals_overlap(const struct fw_interval *tree, struct fw_user_buffer buffer)
{
	while (tree != NULL && buffer.length > 0) {
		if (start_of(tree->buffer) < end_of(buffer) &&
		    start_of(buffer) < end_of(tree->buffer))
			return true;
		tree = tree->children[highest_end(tree->children[0]) <= start_of(buffer)];
	}
	return false;
}
